// Command sample writes a small, dirty file of made-up GPS fixes to standard output.
package main

//go:generate sh -c "go run . > ../fixes.csv"

import (
	"log"
	"os"

	"github.com/trackbeam/trackbeam/testing/tracktest"
)

func main() {
	fixes := tracktest.Fleet{IDs: 40, Fixes: 3000, Dirt: 0.01, Seed: 1}.Generate()
	if err := tracktest.WriteCSV(os.Stdout, fixes); err != nil {
		log.Fatal(err)
	}
}
