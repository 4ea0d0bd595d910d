/** What works on this node, and how to mend what does not. */
import { Ring } from "../../ffi/bridge.ts";
import { probeDevices } from "../replay/mod.ts";
import { reasonOf } from "../support/errors.ts";
import { size } from "../support/format.ts";
import { installedFile } from "../support/installation.ts";

export { firstGpuName } from "../replay/mod.ts";

export interface NodeCheck {
  state: "ok" | "note" | "failed";
  subject: string;
  text: string;
  remedy?: string;
}

function attempt(subject: string, remedy: string, check: () => string): NodeCheck {
  try {
    return { state: "ok", subject, text: check() };
  } catch (error) {
    return { state: "failed", subject, text: reasonOf(error), remedy };
  }
}

function tryPreloading(): string {
  const library = installedFile("preload");
  const command = new Deno.Command("/bin/sh", {
    // Built-in commands only: a small container may have no others.
    args: ["-c", 'while read -r line; do echo "$line"; done < /proc/$$/maps'],
    env: { LD_PRELOAD: library },
  });
  const { stdout, stderr } = command.outputSync();
  const decoder = new TextDecoder();
  if (!/libgtrace/.test(decoder.decode(stdout))) {
    throw new Error(decoder.decode(stderr).trim() || "the library is not loaded");
  }
  return `programs can preload ${library}`;
}

function tryListening(): string {
  Ring.listen(`gtrace-${crypto.randomUUID()}`);
  return "programs can reach the recorder's socket";
}

function tryWriting(): string {
  Deno.removeSync(Deno.makeTempDirSync({ dir: ".", prefix: "gtrace-" }));
  return `traces can be written to ${Deno.cwd()}`;
}

function gpuChecks(): NodeCheck[] {
  try {
    const { driverVersion, devices } = probeDevices();
    const version = `${Math.floor(driverVersion / 1000)}.${driverVersion % 1000 / 10}`;
    return [
      { state: "ok", subject: "driver", text: `CUDA ${version}` },
      ...devices.map((device, ordinal): NodeCheck => {
        const [subject, name] = [
          `device ${ordinal}`,
          `${device.name}, ${device.architecture}, ${size(device.bytes)}`,
        ];
        if (device.problem) {
          const remedy =
            "Replay needs a free GPU with virtual memory management: see what `nvidia-smi` says.";
          return { state: "failed", subject, text: `${name}: ${device.problem}`, remedy };
        }
        return device.canPlace
          ? { state: "ok", subject, text: `${name}: placement and guard pages work` }
          : {
            state: "note",
            subject,
            text: `${name}: memory cannot be put at recorded addresses`,
            remedy: "Replay translates instead, which misses pointers stored in device memory.",
          };
      }),
    ];
  } catch (error) {
    const remedy =
      "Install the NVIDIA driver, or give the container a GPU, and check CUDA_VISIBLE_DEVICES. `info`, `events` and `demo` work without one.";
    return [{
      state: "failed",
      subject: "driver",
      text: reasonOf(error).replace(/; see .*/, ""),
      remedy,
    }];
  }
}

export function examineNode(): NodeCheck[] {
  return [
    attempt(
      "capture",
      "Set GTRACE_CACHE_DIR to a folder from which programs may run.",
      tryPreloading,
    ),
    attempt("recorder", "Allow Unix sockets in this sandbox.", tryListening),
    attempt("output", "Record with -o DIR, or from another folder.", tryWriting),
    ...gpuChecks(),
  ];
}
