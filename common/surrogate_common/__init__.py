"""What has nothing to do with PDEs: errors, events, options, results on disk and parallel jobs."""
