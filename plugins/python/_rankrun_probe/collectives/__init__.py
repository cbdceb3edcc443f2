"""Record each rank's collectives, so that the coordinator can find a rank that is out of step."""
