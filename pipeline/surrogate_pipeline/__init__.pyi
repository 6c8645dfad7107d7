from .diagnosis import diagnose as diagnose
from .model_stages import WorkflowResult as WorkflowResult
from .repeat import repeat_result as repeat_result
from .reports.explanation import write_explanation as write_explanation
from .reports.run_report import write_report as write_report
from .studies.settings import StudySettings as StudySettings
from .studies.stage import study as study
from .workflow import run_all as run_all
