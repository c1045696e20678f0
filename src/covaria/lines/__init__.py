"""Line fitting: tracks, outliers, bright spots in pictures, and geographic coordinates."""
