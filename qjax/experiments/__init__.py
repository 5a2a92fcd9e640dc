"""Named runs that write their results to a folder."""

from qjax.experiments.autoencoder_run import AutoencoderRun

__all__ = ["AutoencoderRun"]
