"""From seconds of spectra to the probability of each count."""
