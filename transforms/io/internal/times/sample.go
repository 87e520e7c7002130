package times

// A Sample is the text of a column's first few hundred times that are not missing.
type Sample struct {
	Cells []string
	rows  int
}

// Take adds from the next n rows, and reports whether more are wanted. The function gives "" for a missing time.
func (s *Sample) Take(n int, cellAt func(row int) string) bool {
	const enough, mostRows = 500, 100_000
	for row := 0; row < n && len(s.Cells) < enough; row++ {
		if cell := cellAt(row); cell != "" {
			s.Cells = append(s.Cells, cell)
		}
	}
	s.rows += n
	return len(s.Cells) < enough && s.rows < mostRows
}
