"""The hidden directory beside results that holds manifests, checkpoints and cached search features."""

STATE_DIRECTORY_NAME = ".kinesphere"
