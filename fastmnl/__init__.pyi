from .environments.array import ArrayEnv as ArrayEnv
from .environments.paper import PaperEnv as PaperEnv
from .environments.synthetic import SyntheticEnv as SyntheticEnv
from .errors import FormatError as FormatError
from .errors import PrecisionError as PrecisionError
from .experiments.comparison import Comparison as Comparison
from .experiments.log import Log as Log
from .experiments.result import Result as Result
from .experiments.simulation import compare as compare
from .experiments.simulation import simulate as simulate
from .fitting import fit_mnl as fit_mnl
from .policies.base import load as load
from .policies.rsmnl import RSMNL as RSMNL
from .policies.uniform import Uniform as Uniform
from .problem import Problem as Problem

__version__: str
