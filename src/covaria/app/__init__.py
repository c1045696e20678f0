"""The app: a page in the browser, over the same workflows as the commands."""
