"""torchaudio and cuFFT: resampling, mel spectrograms, an inverse STFT, and prime lengths."""

import torch
import torchaudio

torch.manual_seed(0)
sound = torch.randn(3, 22_051).cuda()
sound = torchaudio.transforms.Resample(22_050, 16_000).cuda()(sound)
mel = torchaudio.transforms.MelSpectrogram(16_000, n_fft=400, n_mels=40).cuda()
print(torchaudio.transforms.AmplitudeToDB(top_db=80)(mel(sound)).cpu().sum().item())
window = torch.hann_window(512, device="cuda")
spectrum = torch.stft(sound, 512, 128, window=window, return_complex=True)
print(torch.istft(spectrum, 512, 128, window=window).cpu().sum().item())
print(torch.fft.irfft(torch.fft.rfft(sound[:, :1009].double()), 1009).cpu().sum().item())
print(torch.fft.fft2(sound[0, : 45 * 77].view(45, 77)).cpu().abs().sum().item())
