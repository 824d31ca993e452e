// Adds zoom and search to each flame graph that flame_graph.c has written, in HTML or SVG.
'use strict';

const SVG = 'http://www.w3.org/2000/svg';
const HTML = 'http://www.w3.org/1999/xhtml';
// In pixels.
const ROW_HEIGHT = 18;
const TOOLBAR_HEIGHT = 36;
const MARGIN = 16;
const NARROWEST_DRAWN = 3;
const NARROWEST_NAMED = 20;
const LETTER_WIDTH = 7.5;
// More elements than this make a zoom feel slow.
const DRAWN_FRAME_LIMIT = 4000;

function addElement(parent, namespace, tag, attributes = {}, text = '')
{
	const element = document.createElementNS(namespace, tag);

	for (const [name, value] of Object.entries(attributes))
		element.setAttribute(name, value);
	element.textContent = text;
	return parent.appendChild(element);
}

function formatDuration(ns)
{
	const units = [[1e9, 's'], [1e6, 'ms'], [1e3, 'us']];
	const [size, name] = units.find(unit => ns >= unit[0] * 0.9995) ?? [1, 'ns'];
	const value = ns / size;

	return `${size === 1 || value >= 99.95 ? Math.round(value) : value.toPrecision(3)} ${name}`;
}

// Plain text matches in either case. Between slashes, it is a regular expression.
function compileSearch(text)
{
	if (text.length > 2 && text.startsWith('/') && text.endsWith('/')) {
		const pattern = new RegExp(text.slice(1, -1));

		return name => pattern.test(name);
	}
	return name => text !== '' && name.toLowerCase().includes(text.toLowerCase());
}

// Parents come first, so a frame's descendants are those from its `index` up to its `end`.
function readFrames(text)
{
	const frames = [];
	const path = [];

	for (const line of text.trim().split('\n')) {
		const [depth, name, colour, weight, after] = line.split(' ').map(Number);
		const parent = path[depth - 1];
		const start = parent ? parent.nextStart : 0;
		const index = frames.length;

		for (const finished of path.splice(depth))
			finished.end = index;
		if (parent)
			parent.nextStart += weight;
		frames.push({
			index,
			parent,
			depth,
			name,
			colour,
			weight,
			after,
			start,
			nextStart: start
		});
		path.push(frames[index]);
	}
	for (const finished of path)
		finished.end = frames.length;
	return frames;
}

class FlameGraph
{
	constructor(element)
	{
		this.element = element;
		this.canvas = element.querySelector('.frames');
		this.colours = element.dataset.colours.split(' ');
		// Each name has its forms, from the whole to the shortest.
		this.forms = element.querySelector('.names').textContent.split('\n').map(
			line => line.split('\t'));
		this.names = this.forms.map(forms => forms[0]);
		this.frames = readFrames(element.querySelector('.tree').textContent);
		this.root = this.zoomed = this.frames[0];
		this.isMatch = []; // by the number of a name
		this.addToolbar();
		this.canvas.addEventListener('click', event => {
			const box = event.target.closest('.frame');

			if (box)
				this.zoom(this.frames[box.dataset.index]);
		});
	}

	addToolbar()
	{
		const y = this.canvas.y.baseVal.value;
		const holder = addElement(this.element, SVG, 'foreignObject',
					  { y, width: '100%', height: TOOLBAR_HEIGHT });
		const bar = addElement(holder, HTML, 'div', { 'class': 'toolbar' });
		const help = 'Search for text, or /a regular expression/';

		this.input = addElement(bar, HTML, 'input', {
			'type': 'search',
			'placeholder': 'Search',
			'title': help,
			'aria-label': help
		});
		this.reset = addElement(bar, HTML, 'button', {}, 'Reset zoom');
		this.status = addElement(bar, HTML, 'output');
		this.top = y + TOOLBAR_HEIGHT;
		this.canvas.setAttribute('y', this.top);
		this.input.addEventListener('input', () => this.search());
		this.reset.addEventListener('click', () => this.zoom(this.root));
		this.showMatches();
	}

	formatWeight(weight)
	{
		const { mark, unit } = this.element.dataset;

		return mark + (unit ? `${weight} ${unit}` : formatDuration(weight));
	}

	// `after` is undefined unless two recordings are compared.
	describe({ weight, after })
	{
		const percent = 100 * weight / (this.root.weight || 1);

		if (this.root.after === undefined)
			return `${this.formatWeight(weight)}, ${percent.toFixed(1)}%`;
		return `${this.formatWeight(weight - after)} before, ${
			this.formatWeight(after)} after`;
	}

	zoom(frame)
	{
		this.zoomed = frame;
		this.draw();
	}

	search()
	{
		try {
			this.isMatch = this.names.map(compileSearch(this.input.value));
			this.showMatches();
		} catch (error) {
			this.isMatch = [];
			this.status.textContent = error.message;
		}
		this.draw();
	}

	// A match below another adds nothing.
	showMatches()
	{
		const label =
			this.element.querySelector('.partial') ? 'Matched at least' : 'Matched';
		const sum = { weight: 0, after: 0 };

		for (let frame = this.frames[1]; frame;) {
			const isMatch = this.isMatch[frame.name];

			if (isMatch) {
				sum.weight += frame.weight;
				sum.after += frame.after;
			}
			frame = this.frames[isMatch ? frame.end : frame.index + 1];
		}
		if (!this.input.value)
			this.status.textContent = 'Click a frame to zoom.';
		else if (!sum.weight)
			this.status.textContent = 'No frame matches.';
		else
			this.status.textContent = `${label}: ${this.describe(sum)}`;
	}

	// The zoomed frame, and those below it that have at least this weight.
	framesFrom(weight)
	{
		const chosen = [this.zoomed];

		for (let i = this.zoomed.index + 1; i < this.zoomed.end;) {
			const frame = this.frames[i];

			if (frame.weight >= weight)
				chosen.push(frame);
			i = frame.weight >= weight ? i + 1 : frame.end;
		}
		return chosen;
	}

	// `left` and `width` are fractions of the graph's width.
	drawFrame(frame, left, width, pixels)
	{
		const name = this.names[frame.name];
		const box = addElement(this.canvas, SVG, 'svg', {
			'class': `frame ${this.colours[frame.colour]}`,
			'x': `${100 * left}%`,
			'y': frame.depth * ROW_HEIGHT,
			'width': `${100 * width}%`,
			'height': ROW_HEIGHT,
			'data-index': frame.index,
		});

		box.classList.toggle('match', frame !== this.root && !!this.isMatch[frame.name]);
		box.classList.toggle('caller', frame.depth < this.zoomed.depth);
		addElement(box, SVG, 'title', {}, `${name} (${this.describe(frame)})`);
		addElement(box, SVG, 'rect', { width: '100%', height: '100%' });
		if (width * pixels < NARROWEST_NAMED)
			return;

		const forms = this.forms[frame.name];
		const fitting = forms.find(form => form.length * LETTER_WIDTH <= width * pixels);

		addElement(box, SVG, 'text', { x: 4, y: 13 }, fitting ?? forms.at(-1));
	}

	draw()
	{
		const pixels = window.innerWidth;
		const whole = this.zoomed.weight || 1;
		let least = NARROWEST_DRAWN * whole / pixels;
		let shown = this.framesFrom(least);

		while (shown.length > DRAWN_FRAME_LIMIT && least < whole) {
			least *= 1.5;
			shown = this.framesFrom(least);
		}
		this.canvas.replaceChildren();
		for (let caller = this.zoomed.parent; caller; caller = caller.parent)
			this.drawFrame(caller, 0, 1, pixels);
		for (const frame of shown)
			this.drawFrame(frame, (frame.start - this.zoomed.start) / whole,
				       frame.weight / whole, pixels);

		const rows = 1 + shown.reduce((depth, frame) => Math.max(depth, frame.depth), 0);

		this.element.setAttribute('height', this.top + rows * ROW_HEIGHT);
		this.reset.disabled = this.zoomed === this.root;
		arrangeSheet();
	}
}

// In an SVG file, nothing makes room for a graph that has grown.
function arrangeSheet()
{
	const sheet = document.querySelector('svg.sheet');
	const elements = sheet?.querySelectorAll('.flame');

	if (!elements?.length)
		return;

	let y = elements[0].y.baseVal.value;

	for (const element of elements) {
		element.setAttribute('y', y);
		y += element.height.baseVal.value + MARGIN;
	}
	sheet.setAttribute('width', '100%');
	sheet.setAttribute('height', y);
}

const flameGraphs = Array.from(document.querySelectorAll('.flame'), each => new FlameGraph(each));

flameGraphs.forEach(graph => graph.draw());
document.addEventListener('keydown', event => {
	if (event.key === 'Escape' && event.target.localName !== 'input')
		flameGraphs.forEach(graph => graph.zoom(graph.root));
});
