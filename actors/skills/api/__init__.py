"""What a skill is written against. `mnemobus.actors.skills` exports the public part."""
