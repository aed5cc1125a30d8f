"""The pictures that the stages draw. Matplotlib imports slowly, so only these use it."""
