"""The one accumulator of lagged moments."""
