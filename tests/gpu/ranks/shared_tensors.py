"""Two processes take turns on one tensor, which torch.multiprocessing shares between them."""

import torch
import torch.multiprocessing as multiprocessing


def take_turns(shared, pipe, is_first):
    for turn in range(3):
        if turn or not is_first:
            pipe.recv()
        # It is large enough to be in another allocation than the shared tensor.
        private = torch.randn(1 << 19, device="cuda").sin().cos()
        private[:1000] += shared
        shared.copy_(private[:1000])
        print((private * 2).cpu().double().sum(), shared.cpu().double().sum())
        pipe.send(turn)
    if is_first:
        pipe.recv()


if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    tensor = torch.zeros(1000, device="cuda")
    child = context.Process(target=take_turns, args=(tensor, theirs, False))
    child.start()
    theirs.close()
    take_turns(tensor, ours, True)
    child.join()
    raise SystemExit(child.exitcode)
