"""Methods and their fitted models, with one file or folder for each method."""
