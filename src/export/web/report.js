// Makes the tables of a report sortable, and opens a row's details at a click anywhere on it.
'use strict';

const collator = new Intl.Collator('en', { numeric: true });

// A number is exact, though its text is rounded and has a unit. Null if it is not known.
function sortKey(cell)
{
	if (cell.classList.contains('unknown'))
		return null;
	return cell.dataset.value ? BigInt(cell.dataset.value) : cell.textContent;
}

function compareKeys(a, b)
{
	return typeof a === 'bigint' ? Number(a - b) : collator.compare(a, b);
}

// Numbers begin with the largest, and names with A. What is unknown is always last.
function sortBy(title)
{
	const table = title.closest('table');
	const previous = title.getAttribute('aria-sort');
	const descends = previous ? previous === 'ascending' : title.classList.contains('number');
	const rows =
		Array.from(table.tBodies,
			   body => ({ body, key: sortKey(body.rows[0].cells[title.cellIndex]) }));
	const known = rows.filter(row => row.key !== null);

	known.sort((a, b) => descends ? compareKeys(b.key, a.key) : compareKeys(a.key, b.key));
	for (const row of [...known, ...rows.filter(row => row.key === null)])
		table.append(row.body);
	for (const other of title.parentNode.cells)
		other.removeAttribute('aria-sort');
	title.setAttribute('aria-sort', descends ? 'descending' : 'ascending');
}

function toggleDetails(event)
{
	const details = event.target.closest('tr')?.querySelector('.opener details');
	const isSelecting = !getSelection().isCollapsed;

	if (details && !event.target.closest('summary') && !isSelecting)
		details.open = !details.open;
}

for (const title of document.querySelectorAll('th')) {
	title.tabIndex = 0;
	title.addEventListener('click', () => sortBy(title));
	title.addEventListener('keydown', event => {
		if (event.key === 'Enter')
			sortBy(title);
	});
}
for (const table of document.querySelectorAll('table'))
	table.addEventListener('click', toggleDetails);
