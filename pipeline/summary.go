package pipeline

import (
	"context"

	"github.com/trackbeam/trackbeam/pipeline/internal/result"
	"github.com/trackbeam/trackbeam/transforms/io/fixio"
	"github.com/trackbeam/trackbeam/transforms/kmeans"
)

// SummaryVersion is the version of the format of summary.json.
const SummaryVersion = 1

// A Summary is the contents of summary.json.
type Summary struct {
	FormatVersion int       `json:"format_version"`
	Run           string    `json:"run"`                // a random name
	Stage         Stage     `json:"stage,omitempty"`    // set if the result is only that of MatrixStage
	Handover      *Handover `json:"handover,omitempty"` // likewise

	Rows      Rows      `json:"rows"`
	IDs       int64     `json:"ids"`
	TotalKm   float64   `json:"total_km"`
	Teleports int64     `json:"teleports"`
	Coverage  *Coverage `json:"coverage,omitempty"` // nil in a summary that was written without it
	Timezone  string    `json:"timezone,omitempty"` // of the hours of the day, in words
	Movement
	Tables map[string]int64 `json:"table_rows,omitempty"` // of stops, trips and hotspots, if they were asked for

	Columns []Layout          `json:"columns"`
	Skipped map[string]string `json:"skipped_files,omitempty"` // why, by path

	MatrixRows int64     `json:"matrix_rows"`
	Clusters   []Cluster `json:"clusters"`
	Stationary int64     `json:"stationary"` // matrix rows
	Unlabelled int64     `json:"unlabelled"` // matrix rows with too little travel, or too few fixes, for a label
	Notes      []string  `json:"notes,omitempty"`

	// Silhouettes are the scores by which K was chosen, if it was.
	Silhouettes []kmeans.Silhouette `json:"silhouettes,omitempty"`

	Device     string   `json:"device"`
	DeviceNote string   `json:"device_note,omitempty"` // which GPU, or why none
	Timings    Timings  `json:"timings"`
	Files      []string `json:"files"` // the result's other files, relative to its folder
}

// Rows say where the input went. Read is the sum of all the others.
type Rows struct {
	Read     int64            `json:"read"`
	Kept     int64            `json:"kept"`
	Filled   int64            `json:"filled"`
	Rejected map[string]int64 `json:"rejected"` // by reason
}

// TotalRejected returns the rows rejected for any reason.
func (r Rows) TotalRejected() (total int64) {
	for _, rows := range r.Rejected {
		total += rows
	}
	return total
}

// A Layout is a choice of columns, and the files that it was made for.
type Layout struct {
	fixio.Columns
	Files     int    `json:"files"`
	FirstFile string `json:"first_file"`
}

// Layouts returns the distinct choices of columns among the job's files.
func (j *Job) Layouts() []Layout {
	if j.first != nil {
		return j.first.summary.Columns
	}
	var layouts []Layout
	places := map[fixio.Columns]int{}
	for _, file := range j.Source.Files {
		if file.Format == fixio.Empty {
			continue
		}
		if _, known := places[file.Columns]; !known {
			places[file.Columns], layouts = len(layouts), append(layouts, Layout{Columns: file.Columns, FirstFile: file.Path})
		}
		layouts[places[file.Columns]].Files++
	}
	return layouts
}

// A Cluster is the matrix rows of this run that are nearest to one centroid of the model, and their means.
type Cluster struct {
	Cluster      int     `json:"cluster"`
	Label        string  `json:"label"`
	Rows         int64   `json:"rows"`
	TotalKm      float64 `json:"total_km"`
	AverageSpeed float64 `json:"average_speed"`
	StuckCount   float64 `json:"stuck_count"`
	Movement
}

// Movement tells parking from slow driving.
type Movement struct {
	MovingSpeed   float64 `json:"moving_speed"`   // km/h outside stops and gaps
	StoppedShare  float64 `json:"stopped_share"`  // of the time, without the gaps outside stops
	MostlyStopped int64   `json:"mostly_stopped"` // matrix rows with over half of their time in stops
}

// Timings are in seconds, by the clocks of the launcher and the workers.
type Timings struct {
	Tracks   float64 `json:"tracks_s"`   // reading, ordering, cleaning and adding up
	Clusters float64 `json:"clusters_s"` // clustering and writing
	Total    float64 `json:"total_s"`
}

// ReadSummary reads the summary of the result in an output folder.
func ReadSummary(ctx context.Context, folder string) (*Summary, error) {
	return result.Read[Summary](ctx, folder)
}
