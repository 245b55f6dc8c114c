"""Images, video, datasets, results and model files."""
