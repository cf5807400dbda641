"""H2-FDetector (Shi et al., WWW 2022) as PyG-style modules."""

from ringwatch_models.h2fdetector.adjacency import Adjacency
from ringwatch_models.h2fdetector.conv import H2FConv
from ringwatch_models.h2fdetector.losses import detector_loss
from ringwatch_models.h2fdetector.model import H2FDetector

__all__ = ["Adjacency", "H2FConv", "H2FDetector", "detector_loss"]
