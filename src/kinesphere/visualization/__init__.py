"""Drawing skeletons and faces on images, and writing overlays."""
