extends Node2D
# 60 frames of "loading" (a grid is built), then play: spawn, free and find paths.
const W = 48
const LOAD = 60
var astar = AStar.new()
var frame = 0
var frames = 600
var units = []

func _ready():
	seed(1)
	if OS.get_environment("FRAMES") != "": frames = int(OS.get_environment("FRAMES"))

func _process(_d):
	if frame < W:
		for x in W:
			var id = frame * W + x
			astar.add_point(id, Vector3(x, frame, 0))
			if x > 0: astar.connect_points(id, id - 1)
			if frame > 0 and randi() % 4 != 0: astar.connect_points(id, id - W)
	elif frame >= LOAD:
		for i in 10:
			var n = Polygon2D.new()
			n.polygon = PoolVector2Array([Vector2(0,0), Vector2(4,0), Vector2(0,4)])
			n.name = "unit_%d_%d" % [frame, i]
			n.set_meta("path", astar.get_point_path(randi() % (W*W), randi() % (W*W)))
			n.position = Vector2(randi() % 320, randi() % 240)
			add_child(n)
			units.append(n)
		while units.size() > 300: units.pop_front().queue_free()
	frame += 1
	if frame == frames:
		get_tree().quit()
