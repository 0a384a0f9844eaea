"""Finding new people: where and when detectors run, and which detections become tracks."""
