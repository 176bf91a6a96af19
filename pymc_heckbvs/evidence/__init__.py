"""Marginal likelihoods of Heckman models.

A model is a mask over the design's terms. Its score depends on nothing else: not on
which models were scored before it, nor on the thread that scores it.
"""

from pymc_heckbvs.evidence.heckman import IntegratedEvidence, SingleModeEvidence

__all__ = ["IntegratedEvidence", "SingleModeEvidence"]
