"""What parser children run. Nothing here imports gevent."""
