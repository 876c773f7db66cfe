"""One offline web page for a run. Python works out every frame, and a script only shows them."""
