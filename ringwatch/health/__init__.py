"""Does the input look broken? Each day is compared with the days before it."""
