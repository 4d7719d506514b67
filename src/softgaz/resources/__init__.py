"""The public data that softgaz downloads, and building a gazetteer from it."""
