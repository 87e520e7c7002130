package ptx

import (
	"math"
	"strings"
)

// This file has the instructions in which the lanes of a warp see each other's registers.

func (k *Kernel) shuffle(o operation) action {
	result, inRange, _ := strings.Cut(o.operands[0], "|")
	out, valid := k.register(result), k.register(inRange)
	value, selector, limits := k.register(o.operands[1]), k.register(o.operands[2]), k.register(o.operands[3])
	mode := o.modifiers[1]
	return func(w *warp, lanes uint32) {
		values := w.registers[value]
		for lane := range lanesOf(lanes) {
			b, c := int(w.registers[selector][lane]%warpSize), int(w.registers[limits][lane]&0x1f1f)
			segment := c >> 8
			bound := lane&segment | c%warpSize&^segment
			var source int
			switch mode {
			case "up":
				source = lane - b
			case "down":
				source = lane + b
			case "bfly":
				source = lane ^ b
			default:
				source = lane&segment | b&^segment
			}
			within := choose(mode == "up", source >= bound, source <= bound)
			source = choose(within, source, lane)
			if lanes>>source&1 == 0 {
				fail("thread %d reads lane %d, which takes no part", w.thread(lane), source)
			}
			w.registers[out][lane], w.registers[valid][lane] = values[source], truth(within)
		}
	}
}

func (k *Kernel) vote(o operation) action {
	name, negated := strings.CutPrefix(o.operands[1], "!")
	out, predicate, mode := k.register(o.operands[0]), k.register(name), o.modifiers[1]
	return func(w *warp, lanes uint32) {
		ayes := w.ballot(predicate, lanes) ^ choose(negated, lanes, 0)
		result := uint64(ayes)
		switch mode {
		case "any":
			result = truth(ayes != 0)
		case "all":
			result = truth(ayes == lanes)
		case "uni":
			result = truth(ayes == 0 || ayes == lanes)
		}
		for lane := range lanesOf(lanes) {
			w.registers[out][lane] = result
		}
	}
}

// multiplyMatrices adds the product of 16 × 8 and 8 × 8 float16 values to 16 × 8 float32 ones. A lane holds two
// neighbouring values of a row of each half of the first, of a column of the second, and of a row of each half of the sum.
func (k *Kernel) multiplyMatrices(o operation) action {
	if strings.Join(o.modifiers, ".") != "sync.aligned.m16n8k8.row.col.f32.f16.f16.f32" {
		return nil
	}
	out, left, right, sums := k.vector(o.operands[0]), k.vector(o.operands[1]), k.vector(o.operands[2]), k.vector(o.operands[3])
	single := kind{'f', 32}
	return func(w *warp, _ uint32) {
		columns, halves := tileOf(&w.registers[right[0]]), [2][8][8]float64{tileOf(&w.registers[left[0]]), tileOf(&w.registers[left[1]])}
		for i := range out {
			for lane := range warpSize {
				sum := addProducts(single.float(w.registers[sums[i]][lane]), &halves[i/2][lane/4], &columns[lane%4*2+i%2])
				w.registers[out[i]][lane] = single.word(sum)
			}
		}
	}
}

func tileOf(r *register) (tile [8][8]float64) {
	for lane, pair := range r {
		tile[lane/4][lane%4*2] = fromHalf(uint16(pair))
		tile[lane/4][lane%4*2+1] = fromHalf(uint16(pair >> 16))
	}
	return tile
}

// addProducts loses as much as the roughest tensor cores: they cut each term to the last digit that float32 has of the
// greatest, and then cut the sum.
func addProducts(start float64, a, b *[8]float64) float64 {
	const exponent, lostDigits = 0x7ff << 52, 1<<29 - 1
	terms := [9]float64{8: start}
	greatest := math.Float64bits(start) & exponent
	for i := range a {
		terms[i] = a[i] * b[i]
		greatest = max(greatest, math.Float64bits(terms[i])&exponent)
	}
	unit := max(math.Float64frombits(greatest)*0x1p-23, math.SmallestNonzeroFloat32)
	var units float64
	for _, term := range terms {
		units += math.Trunc(term / unit)
	}
	return math.Float64frombits(math.Float64bits(units*unit) &^ lostDigits)
}
