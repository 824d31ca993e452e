/* The heat map of a view that has CPU time. */
#include "ui/heat.h"

#include <inttypes.h>
#include <math.h>

#include "base/units.h"

#define LOAD_WIDTH 7
#define BUSIEST_WIDTH 16
#define WIDEST_CELL 14
#define CELL_WITH_PERCENT 10
/* Parts of one CPU. */
#define WARM 0.01
#define HOT 0.1

struct heat_line {
	const char *name, *class;
	uint64_t total_ns;
	uint32_t busiest;
	uint64_t self_ns[]; /* by CPU */
};

struct heat_map {
	const struct view *view;
	struct map by_source;
	VECTOR(struct heat_line *) lines;
	uint32_t cpus, cpus_per_cell, cells;
	int name_width, cell_width;
	double window_ns;
};

static void add_to_line(struct heat_map *map, struct row_key key, const char *name,
			const char *class, const struct row *row)
{
	size_t size = sizeof(struct heat_line) + map->cpus * sizeof(uint64_t);
	uint32_t cpu = MIN(row->heaviest.cpu, map->cpus - 1);
	bool is_new;
	struct heat_line *line = map_obtain(&map->by_source, &key, sizeof(key), size, &is_new);

	if (is_new)
		vector_push(&map->lines, line);
	line->name = name ? name : "[other]";
	line->class = class;
	line->total_ns += map->view->cpu_time_ns(&row->stats);
	line->self_ns[cpu] += map->view->cpu_time_ns(&row->stats);
	if (line->self_ns[cpu] > line->self_ns[line->busiest])
		line->busiest = cpu;
}

static int compare_lines(const void *left, const void *right)
{
	const struct heat_line *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(b->total_ns, a->total_ns);
}

static void gather(struct heat_map *map, const struct ui *ui, int width)
{
	map->view = ui->view;
	map->cpus = MAX(ui->cpu_count, 1);
	map->window_ns = (double)MAX(window_length_ns(ui->table.window), 1);
	vector_for_each(row, &ui->table.rows)
		map->cpus = MAX(map->cpus, MIN((*row)->heaviest.cpu, CPU_LIMIT - 1) + 1);
	vector_for_each(row, &ui->table.rows) {
		const struct key *key = &(*row)->heaviest;

		add_to_line(map, (struct row_key){ .stack = 1 }, "all", "", *row);
		add_to_line(map,
			    row_key_of(view_entry_type(ui->view), key,
				       BY_KIND | BY_NAME | BY_OBJECT_ID),
			    key->name, kind_name(ui->view->kinds, key->kind), *row);
	}
	if (map->lines.count > 2)
		qsort(map->lines.items + 1, map->lines.count - 1, sizeof(void *), compare_lines);
	map->name_width = CLAMP(width / 4, 8, 36);

	uint32_t room = (uint32_t)MAX(width - map->name_width - LOAD_WIDTH - BUSIEST_WIDTH - 2, 1);

	for (map->cpus_per_cell = 1; map->cpus > room * map->cpus_per_cell;)
		map->cpus_per_cell *= 2;
	map->cells = (map->cpus + map->cpus_per_cell - 1) / map->cpus_per_cell;
	map->cell_width = (int)MIN(room / map->cells, WIDEST_CELL);
}

static void draw_ruler(const struct heat_map *map, struct pen pen)
{
	uint32_t step = 1;

	while ((int)step * map->cell_width < (map->cpus > 100 ? 4 : 3))
		step *= 2;
	pen_cell(&pen, STYLE_TITLES, "SOURCE", map->name_width, ALIGN_LEFT);
	pen_cell(&pen, STYLE_TITLES, "LOAD", LOAD_WIDTH, ALIGN_RIGHT);
	pen_repeat(&pen, STYLE_TITLES, " ", 2);
	for (uint32_t cell = 0; cell < map->cells; cell += step) {
		scoped_free char *label = must_asprintf(
			"%s%" PRIu32, map->cell_width > 6 ? "cpu " : "", cell * map->cpus_per_cell);
		int width = (int)MIN(step, map->cells - cell) * map->cell_width;

		pen_cell(&pen, STYLE_TITLES, (int)strlen(label) <= width ? label : "", width,
			 ALIGN_LEFT);
	}
	pen_cell(&pen, STYLE_TITLES, " BUSIEST", pen_room(&pen), ALIGN_LEFT);
}

static int decimals_of(double part)
{
	if (part < 0.1)
		return 2;
	return part < 1 ? 1 : 0;
}

static void draw_percent(struct pen *pen, enum style style, double part, int width)
{
	scoped_free char *text = must_asprintf("%.*f%%", decimals_of(part), 100 * part);

	pen_cell(pen, style, text, width, ALIGN_RIGHT);
}

static enum style style_of_load(double load)
{
	if (load >= HOT)
		return STYLE_WARNING;
	if (load >= WARM)
		return STYLE_CAUTION;
	return STYLE_ACCENT;
}

/* A cell shows its busiest CPU, so that one among many still stands out. */
static void draw_cell(const struct heat_map *map, struct pen *pen, const struct heat_line *line,
		      uint32_t cell)
{
	static const char *const shades[][2] = {
		{ "·", "." }, { "░", "-" }, { "▒", "+" }, { "▓", "*" }, { "█", "#" }
	};
	uint32_t first = cell * map->cpus_per_cell;
	uint64_t self_ns = 0;

	for (uint32_t cpu = first; cpu < MIN(first + map->cpus_per_cell, map->cpus); cpu++)
		self_ns = MAX(self_ns, line->self_ns[cpu]);

	double load = (double)self_ns / map->window_ns;
	long shade =
		lround(4 * load / MAX((double)line->self_ns[line->busiest] / map->window_ns, WARM));
	int percent_width = map->cell_width >= CELL_WITH_PERCENT ? LOAD_WIDTH - 1 : 0;
	int gap = map->cell_width > 2 ? 1 : 0;

	pen_repeat(pen, shade ? style_of_load(load) : STYLE_FAINT,
		   self_ns ? draw_symbol(shades[shade][0], shades[shade][1]) : " ",
		   map->cell_width - percent_width - gap);
	if (self_ns)
		draw_percent(pen, STYLE_PLAIN, load, percent_width);
	pen_repeat(pen, STYLE_PLAIN, " ", gap + (self_ns ? 0 : percent_width));
}

static void draw_line(const struct heat_map *map, struct pen pen, const struct heat_line *line)
{
	double busiest_ns = (double)line->self_ns[line->busiest];
	double share = busiest_ns / (double)MAX(line->total_ns, 1);
	bool is_uneven = map->cpus > 1 && share >= MIN(0.8, 4.0 / map->cpus) &&
			 busiest_ns / map->window_ns >= WARM;
	int class_width = map->name_width >= 30 ? 10 : 0;

	pen_cell(&pen, STYLE_FAINT, line->class, class_width, ALIGN_LEFT);
	pen_cell(&pen, *line->class ? STYLE_PLAIN : STYLE_STRONG, line->name,
		 map->name_width - class_width, ALIGN_LEFT);
	draw_percent(&pen, STYLE_PLAIN, (double)line->total_ns / map->window_ns, LOAD_WIDTH);
	pen_repeat(&pen, STYLE_PLAIN, " ", 2);
	for (uint32_t cell = 0; cell < map->cells; cell++)
		draw_cell(map, &pen, line, cell);
	pen_printf(&pen, is_uneven ? STYLE_WARNING : STYLE_FAINT, " %3.0f%% cpu %" PRIu32 "%s",
		   100 * share, line->busiest, is_uneven ? " !" : "");
}

void heat_draw(struct ui *ui, struct area area)
{
	struct pen legend = pen_at(area, area.height - 1);
	size_t height = (size_t)MAX(area.height - 2, 1);
	struct heat_map map = { 0 };

	gather(&map, ui, area.width);
	ui->page_height = (int)height;
	ui->page_scroll = MIN(ui->page_scroll, map.lines.count - MIN(map.lines.count, height));
	draw_ruler(&map, pen_at(area, 0));
	for (size_t i = 0; i < height && ui->page_scroll + i < map.lines.count; i++)
		draw_line(&map, pen_at(area, (int)i + 1), map.lines.items[ui->page_scroll + i]);
	if (area.height > 2)
		pen_printf(&legend, STYLE_FAINT,
			   "%s a row's busiest CPU, from 1%% of load   ! an uneven row ",
			   draw_symbol("█", "#"));
	if (area.height > 2 && map.cpus_per_cell > 1)
		pen_printf(&legend, STYLE_FAINT, " A cell is %" PRIu32 " CPUs.", map.cpus_per_cell);
	map_clear(&map.by_source);
	vector_free(&map.lines);
}
