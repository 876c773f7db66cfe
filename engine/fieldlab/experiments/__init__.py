"""Many runs: trials, sweeps over them, and the experiments of both papers."""
