"""The binned Gaussian-process model of the merger rate: inputs, sampler, result and queries."""
