from .applying import Answers as Answers, apply as apply
from .autoencoders.settings import TrainSettings as TrainSettings
from .autoencoders.training import carry_on as carry_on, train as train
from .classifiers.settings import ClassifySettings as ClassifySettings
from .classifiers.stacking import classify as classify
from .clustering.dendrogram import Cut as Cut
from .clustering.settings import MergeSettings as MergeSettings
from .core.errors import FieldlabError as FieldlabError
from .data.dataset import Dataset as Dataset
from .data.load import (
    from_arrays as from_arrays,
    load_data as load_data,
    load_for_growth as load_for_growth,
)
from .data.preparation import Preparation as Preparation
from .data.source import ReadOptions as ReadOptions
from .estimators import (
    SparseAutoencoder as SparseAutoencoder,
    StackedClassifier as StackedClassifier,
)
from .experiments.reproduce import reproduce as reproduce
from .experiments.settings import ReproduceSettings as ReproduceSettings
from .experiments.sweep import sweep as sweep
from .experiments.sweep_figures import save_sweep_figure as save_sweep_figure
from .experiments.sweep_file import open_sweep as open_sweep, save_sweep as save_sweep
from .exporting.formats import export as export
from .exporting.page.writing import export_page as export_page
from .figures.looking_files import save_finding as save_finding
from .figures.run_figures import export_figure as export_figure
from .figures.settings import FigureSettings as FigureSettings
from .graphs.looking.explaining import explain as explain, mistakes as mistakes
from .graphs.looking.ideal import ideal as ideal, keep_ideal as keep_ideal
from .graphs.looking.inspecting import inspect as inspect, inspect_filter as inspect_filter
from .graphs.looking.matching import match_filters as match_filters
from .graphs.looking.model import InspectedModel as InspectedModel
from .graphs.looking.silencing import silencing_effect as silencing_effect
from .growth.grow import grow as grow, standard_rival as standard_rival
from .growth.settings import GrowSettings as GrowSettings
from .importing.models import import_weights as import_weights
from .importing.settings import ImportSettings as ImportSettings
from .merging.algorithms import (
    offline_feature_extraction as offline_feature_extraction,
)
from .merging.rival import rival as rival
from .methods import (
    auto_merge as auto_merge,
    merge as merge,
    merge_by_hand as merge_by_hand,
    merge_to as merge_to,
    open_run as open_run,
)
from .nn.network import Layer as Layer, Network as Network
from .runs.file import save_run as save_run
from .runs.reload import with_data as with_data
from .runs.run import Run as Run, finish as finish
