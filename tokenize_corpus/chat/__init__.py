"""Conversations: record -> messages -> chat template -> text and spans -> ids and a mask."""
