"""Lane keeping: a car, a road, and sensors that look at it."""
