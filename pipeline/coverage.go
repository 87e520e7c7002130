package pipeline

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/trackbeam/trackbeam/transforms/geo"
)

// Coverage says how well the fixes show the distance.
type Coverage struct {
	DriftKm  float64 `json:"drift_km"`  // left out of the total
	GapKm    float64 `json:"gap_km"`    // of the total: straight lines where nothing was observed
	SparseKm float64 `json:"sparse_km"` // of the total: straight lines across other steps of over a minute
	// IntervalSeconds is the median time between fixes, as geo.Tally.UsualInterval rounds it.
	IntervalSeconds float64 `json:"interval_s"`
}

func coverageOf(t *geo.Tally) *Coverage {
	return &Coverage{t.Drift.Km(), t.Gaps.Km(), t.Sparse.Km(), t.UsualInterval().Seconds()}
}

// Interval returns the usual time between fixes in words.
func (c *Coverage) Interval() string {
	switch interval := time.Duration(c.IntervalSeconds) * time.Second; {
	case interval == 0:
		return "under a second"
	case interval < 2*time.Minute:
		return fmt.Sprintf("%.0f s", interval.Seconds())
	case interval <= 2*time.Hour:
		return fmt.Sprintf("%.0f min", interval.Minutes())
	}
	return "over 2 hours"
}

// Caveat warns that the distance is a lower bound, if a twentieth of it or more lies in gaps and long steps. Otherwise it is empty.
func (s *Summary) Caveat() string {
	if s.Coverage == nil || s.TotalKm == 0 {
		return ""
	}
	unsure := s.Coverage.GapKm + s.Coverage.SparseKm
	if 20*unsure < s.TotalKm {
		return ""
	}
	return fmt.Sprintf("%.0f%% of the distance (%s km) is straight lines between fixes over a minute apart. Roads are longer, so take distances and speeds as lower bounds.",
		100*unsure/s.TotalKm, humanize.FormatFloat("#,###.#", unsure))
}
