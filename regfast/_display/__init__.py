"""Results as text, HTML, data frames and plots."""
