/* The threshold slider. */
#include "ui/slider.h"

#include "base/units.h"

#define STEPS 23

static uint64_t step_ns(int step)
{
	static const uint64_t digits[] = { 1, 2, 5 };

	if (!step)
		return 0;

	uint64_t ns = digits[(step - 1) % 3] * NS_PER_US;

	for (int decade = (step - 1) / 3; decade; decade--)
		ns *= 10;
	return ns;
}

/* The highest step that does not exceed the value. */
static int step_of(uint64_t ns)
{
	int step = STEPS - 1;

	while (step_ns(step) > ns)
		step--;
	return step;
}

uint64_t slider_step(uint64_t threshold_ns, bool up)
{
	int step = step_of(threshold_ns);

	if (up)
		return step < STEPS - 1 ? step_ns(step + 1) : threshold_ns;
	return threshold_ns ? step_ns(step_of(threshold_ns - 1)) : 0;
}

void slider_draw(struct pen *pen, uint64_t threshold_ns, int width)
{
	int knob = step_of(threshold_ns) * (width - 1) / (STEPS - 1);

	if (width < 2)
		return;
	pen_write(pen, STYLE_FAINT, "[");
	pen_repeat(pen, STYLE_ACCENT, draw_symbol("━", "="), knob);
	pen_write(pen, STYLE_STRONG, draw_symbol("●", "O"));
	pen_repeat(pen, STYLE_FAINT, draw_symbol("─", "-"), width - knob - 1);
	pen_write(pen, STYLE_FAINT, "] ");
}
