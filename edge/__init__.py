"""Everything that runs on the board at the door."""

import os

# Official onnxruntime builds upload telemetry unless this is set before their first import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
