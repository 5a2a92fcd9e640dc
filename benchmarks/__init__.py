"""Times qjax beside plain JAX. See docs/benchmarks.md."""
