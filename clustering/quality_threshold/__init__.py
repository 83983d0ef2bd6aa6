"""Quality Threshold clustering: clusters of bounded radius or diameter, largest first."""
