"""`gpuped serve`: a site's cameras as one service. It needs the extra `site`."""
