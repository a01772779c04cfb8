"""The training loop, augmentation and schedules."""
