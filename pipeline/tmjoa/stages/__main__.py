"""`python -m tmjoa.stages STAGE`: what dvc.yaml runs."""

import sys

from tmjoa.errors import without_traceback
from tmjoa.startup import tune_process

tune_process()
with without_traceback():
    # Imported here, so that Ctrl-C during the imports gives no traceback either.
    from tmjoa.stages.runner import run_stage
    from tmjoa.study.layout import Study

    run_stage(Study.of_stage(), sys.argv[1])
