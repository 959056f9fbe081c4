"""The way into the trainer: features in, and a classifier out, with what to tell and to ask the operator."""

from doorsight.edge.arrays import Floats
from doorsight.trainer.calibration.prior import Prior
from doorsight.trainer.diagnostics import diagnose
from doorsight.trainer.fit import fit
from doorsight.trainer.questions import ask
from doorsight.trainer.types import Enrolled, Learned, LearningSettings, Sighted


def learn(
    enrolled: Enrolled,
    sighted: Sighted | None,
    prior: Prior,
    settings: LearningSettings,
    strangers: Floats | None = None,
) -> Learned:
    fitted = fit(enrolled, sighted, prior, settings, strangers)
    diagnosis = diagnose(fitted, enrolled, settings)
    questions, unknown = ask(fitted)
    return Learned(fitted.classifier, fitted.basis, fitted.assigned, diagnosis, questions, unknown)
