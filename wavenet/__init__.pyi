from . import audio_reader as audio_reader
from . import errors as errors
from . import model as model
from . import ops as ops
from .audio_reader import AudioReader as AudioReader
from .errors import InputError as InputError
from .errors import WaveNetError as WaveNetError
from .evaluation.evaluate import evaluate as evaluate
from .evaluation.scores import Evaluation as Evaluation
from .evaluation.scores import ModelScores as ModelScores
from .evaluation.scores import Scores as Scores
from .generation.loading import load as load
from .generation.sampler import Sampler as Sampler
from .model import WaveNetModel as WaveNetModel
from .network.heads import mu_law_decode as mu_law_decode
from .network.heads import mu_law_encode as mu_law_encode
from .network.network import Network as Network
from .ops import batch_to_time as batch_to_time
from .ops import causal_conv as causal_conv
from .ops import optimizer_factory as optimizer_factory
from .ops import time_to_batch as time_to_batch
from .training.callbacks import Callback as Callback
from .training.launch import train as train
from .training.result import Estimate as Estimate
from .training.result import Outcome as Outcome
from .training.result import TrainResult as TrainResult

__version__: str
