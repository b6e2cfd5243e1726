"""A bounded, ordered map over workers."""
