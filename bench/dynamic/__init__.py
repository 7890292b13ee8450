"""Models whose sizes and branches change with every input: detectors, recurrent networks and speech."""
