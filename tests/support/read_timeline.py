"""Prints, as JSON, what other people's tools make of a timeline.

Arguments: a folder of Kineto files for Holistic Trace Analysis, or a .pftrace file for Perfetto's
own protos. scripts/fetch-viewers installs both.
"""

import json
import sys
from pathlib import Path


def analyse(folder: Path) -> dict:
    from hta.trace_analysis import TraceAnalysis

    analysis = TraceAnalysis(trace_dir=str(folder))
    _, kernels = analysis.get_gpu_kernel_breakdown(visualize=False)
    tables = {
        "temporal": analysis.get_temporal_breakdown(visualize=False),
        "kernels": kernels,
        "idle": analysis.get_idle_time_breakdown(visualize=False)[0],
        "launches": analysis.get_cuda_kernel_launch_stats(visualize=False)[0],
    }
    return {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}


def decode(path: Path) -> dict:
    from google.protobuf.json_format import MessageToDict
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

    trace = Trace.FromString(path.read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    return {"unknownBytes": size - trace.ByteSize(), **MessageToDict(trace)}


source = Path(sys.argv[1])
print(json.dumps(analyse(source) if source.is_dir() else decode(source)))
