"""Room navigation: a floor plan, a robot, and sensors that look all round."""
