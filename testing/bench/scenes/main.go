// Command scenes writes simulated fleets into a folder: NAME.csv for each, and their truth in scenes.json.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/trackbeam/trackbeam/testing/tracktest"
)

// A scene has a name, and after it has been simulated, its truth.
type scene struct {
	Name  string
	Truth map[string]tracktest.Truth

	change func(*tracktest.Scene)
}

func scenes() []scene {
	all := []scene{
		{Name: "exact positions", change: func(s *tracktest.Scene) { s.Wander, s.Noise = 0, 0 }},
		{Name: "open sky", change: func(*tracktest.Scene) {}},
		{Name: "one fix a second", change: func(s *tracktest.Scene) { s.Interval, s.Noise, s.Duration = time.Second, 1, time.Hour }},
		{Name: "bicycles", change: func(s *tracktest.Scene) {
			s.Speed, s.Interval, s.Noise, s.Duration = 18, 3*time.Second, 1.5, 2*time.Hour
		}},
		{Name: "tall buildings", change: func(s *tracktest.Scene) { s.Wander, s.Noise, s.Echoes = 8, 2, 0.01 }},
		{Name: "runs of wrong fixes", change: func(s *tracktest.Scene) { s.Bursts = 0.003 }},
		{Name: "the same, one fix a minute", change: func(s *tracktest.Scene) { s.Bursts, s.Interval, s.Duration = 0.003, time.Minute, 12*time.Hour }},
		{Name: "frozen positions", change: func(s *tracktest.Scene) { s.Freezes = 0.002 }},
		{Name: "sleeping trackers", change: func(s *tracktest.Scene) { s.Sleep = 90 * time.Second }},
		{Name: "all faults", change: func(s *tracktest.Scene) { s.Wander, s.Echoes, s.Bursts, s.Freezes = 5, 0.003, 0.001, 0.001 }},
	}
	for _, seconds := range []int{10, 30, 60, 120, 300, 600} {
		all = append(all, scene{Name: fmt.Sprintf("every %d s", seconds), change: func(s *tracktest.Scene) { s.Interval = time.Duration(seconds) * time.Second }})
	}
	return all
}

func write(folder string) error {
	all := scenes()
	for i := range all {
		s := tracktest.Scene{Vehicles: 60, JamShare: 1.0 / 3, Wander: 3, Noise: 0.5, Seed: 2027}
		all[i].change(&s)
		fixes, truth := s.Simulate()
		all[i].Truth = truth
		file, err := os.Create(filepath.Join(folder, all[i].Name+".csv"))
		if err != nil {
			return err
		}
		if err := cmp.Or(tracktest.WriteCSV(file, fixes), file.Close()); err != nil {
			return err
		}
	}
	list, err := json.Marshal(all)
	return cmp.Or(err, os.WriteFile(filepath.Join(folder, "scenes.json"), list, 0o666))
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: scenes FOLDER")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
