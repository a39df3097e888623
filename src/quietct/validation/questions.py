"""The ErisNet paper's nine criteria, worded so that they can be asked of any image, and so that 5 is always best."""

from typing import NamedTuple

LOWEST, NEUTRAL, HIGHEST = 1, 3, 5


class Question(NamedTuple):
    topic: str
    text: str
    worst: str
    best: str


QUESTIONS = {
    "Q1": Question("Overall", "How good is the image overall?", "very poor", "excellent"),
    "Q2": Question("Noise", "Is noise low, with diagnostic detail intact?", "not at all", "entirely"),
    "Q3": Question("Detail", "How well are anatomy, contrast and tissues shown?", "very poorly", "very well"),
    "Q4": Question("Artefacts", "How much do artefacts hinder reading?", "severely", "not at all"),
    "Q5": Question("Confidence", "How confidently could you diagnose from it?", "not at all", "fully"),
    "Q6": Question("Balance", "How good is the balance of noise and detail?", "very poor", "excellent"),
    "Q7": Question("Naturalness", "Does it look natural, not smoothed or artificial?", "artificial", "natural"),
    "Q8": Question("Usefulness", "Would you use such images in daily practice?", "never", "gladly"),
    "Q9": Question("Improvement", "Is the processed image better than the original?", "much worse", "much better"),
}
SIDE_BY_SIDE = "Q9"
