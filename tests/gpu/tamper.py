#!/usr/bin/env python3
"""Alters one upload of a nondeterministic program's trace: replay must not excuse the result.

Usage: tests/gpu/tamper.py [GTRACE]
"""

import json
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

HERE = Path(__file__).resolve().parent
FRAME_HEADER = struct.Struct("<4sBBHII16sII")
FULL_PIECE = 1 << 20


def alter_a_piece(pack: Path) -> None:
    """Negates the weights in the first uncompressed full piece, and mends its checksums."""
    data = bytearray(pack.read_bytes())
    at, chosen = 0, None
    while at < len(data):
        _, _, compressed, _, stored, *_ = FRAME_HEADER.unpack_from(data, at)
        if not compressed and stored == FULL_PIECE and chosen is None:
            chosen = at
        at += FRAME_HEADER.size + stored
    if chosen is None:
        sys.exit("the trace has no uncompressed piece to alter")
    body = slice(chosen + FRAME_HEADER.size, chosen + FRAME_HEADER.size + FULL_PIECE)
    for sign in range(body.start + 3, body.stop, 4):
        data[sign] ^= 0x80
    struct.pack_into("<I", data, chosen + 32, zlib.crc32(data[body]))
    struct.pack_into("<I", data, chosen + 36, zlib.crc32(data[chosen : chosen + 36]))
    pack.write_bytes(data)


def replay(gtrace: str, folder: Path) -> tuple[int, dict]:
    report = folder / "report.json"
    status = subprocess.call([gtrace, "replay", folder / "trace", "--report", report])
    return status, json.loads(report.read_text())


def main() -> int:
    gtrace = sys.argv[1] if len(sys.argv) > 1 else str(HERE.parents[1] / "dist/gtrace")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = [sys.executable, HERE / "clean/transformer.py"]
        subprocess.check_call([gtrace, "record", "-o", folder / "trace", "--", *program])
        status, report = replay(gtrace, folder)
        is_explained = status == 0 and len(report["nondeterministic_launches"]) > 0
        alter_a_piece(next(folder.glob("trace/*/packs/*.pack")))
        status, report = replay(gtrace, folder)
        is_caught = status == 3 and report["readbacks"]["diverged"] > 0
    print(f"{is_explained + is_caught} passed, {2 - is_explained - is_caught} failed")
    return 0 if is_explained and is_caught else 1


if __name__ == "__main__":
    sys.exit(main())
