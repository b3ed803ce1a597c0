import { getViewportForBounds, useReactFlow, useViewportStore } from "@xyflow/react";
import { useEffect, useEffectEvent, useRef } from "react";
import { LEGIBLE_ZOOM, PADDING } from "../Graph";
import { boundsOf } from "../layout";
import type { Editor } from "./editor";

/** Less than this is a line of problems that comes or goes, for which nothing should move. */
const LARGE_CHANGE = 120;
/** How far a step's breakpoint ring and badges reach past its top left corner. */
const OVERHANG = 12;

/** Keeps the work in sight: the whole graph while it can be read, and else the selected steps. */
export function useSight({ drawing, sought, chosen }: Editor) {
  const flow = useReactFlow();
  const width = useViewportStore((state) => state.width);
  const height = useViewportStore((state) => state.height);

  const show = useEffectEvent((names: string[], isForced: boolean) => {
    if (!drawing.boxes.size) return;
    const { x, y, zoom } = flow.getViewport();
    const isInSight = (box: ReturnType<typeof boundsOf>) =>
      Math.min(box.x * zoom + x, box.y * zoom + y) >= OVERHANG * zoom &&
      (box.x + box.width) * zoom + x <= width &&
      (box.y + box.height) * zoom + y <= height - parseInt(PADDING.bottom, 10);
    const all = boundsOf(drawing, [...drawing.boxes.keys()]);
    const whole = getViewportForBounds(all, width, height, 0.05, 1, PADDING);
    const known = names.filter((name) => drawing.boxes.has(name));
    if (isForced || whole.zoom >= LEGIBLE_ZOOM) {
      if (isForced || !isInSight(all)) void flow.setViewport(whole);
    } else if (known.length && (zoom < LEGIBLE_ZOOM || !isInSight(boundsOf(drawing, known)))) {
      const part = boundsOf(drawing, known);
      void flow.setViewport(
        getViewportForBounds(part, width, height, 0.05, Math.max(zoom, 0.7), PADDING),
      );
    }
  });

  useEffect(() => {
    if (sought) show(sought.names, !sought.names.length);
  }, [sought]);

  const size = useRef({ width, height });
  const showChosen = useEffectEvent(() =>
    show(
      chosen.map(({ name }) => name),
      false,
    ),
  );
  useEffect(() => {
    const old = size.current;
    size.current = { width, height };
    const change = Math.max(Math.abs(width - old.width), Math.abs(height - old.height));
    if (!old.width || change <= LARGE_CHANGE) return;
    const { x, y, zoom } = flow.getViewport();
    const centred = { x: x + (width - old.width) / 2, y: y + (height - old.height) / 2, zoom };
    void flow.setViewport(centred).then(showChosen);
  }, [flow, width, height]);
}
