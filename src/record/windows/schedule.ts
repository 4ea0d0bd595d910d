/** Opens, renews and ends windows by the clock, by the disk, and as `gtrace ctl` asks. */
import { counted } from "../../support/format.ts";
import type { RecordingWriter } from "../../trace/mod.ts";
import type { ChunkOutput } from "../chunk_output.ts";
import type { ProcessChunks } from "../process_chunks.ts";
import { answerRequest, type ControlAnswer, type ControlRequest, takeRequests } from "./control.ts";
import type { WindowPlan } from "./plan.ts";
import { Retention } from "./retention.ts";

const REQUEST_INTERVAL_MS = 50;
/** A process that queues nothing cannot end its window, so after this long the recorder does. */
const IDLE_MS = 1000;
/** The same for one that is waiting for the device, and may be hung. */
const HUNG_MS = 60_000;
/** Under `--max-disk`, the processes' current windows together add at most this share of it. */
const GROWTH_SHARE = 1 / 4;

/** What the schedule knows of one live process. */
interface Course {
  /** The window that it last saw open. */
  chunk: ChunkOutput | undefined;
  /** When that window opened, apart from renewals. */
  openedAt: number;
  closedAt: number;
  /** The bytes that the window has added since its snapshot. */
  growth: number;
  wish: "nothing" | "open" | "close" | "renew";
  /** When it was last wished something, or last sent anything. */
  stirredAt: number;
}

export class Schedule {
  readonly retention: Retention | undefined;
  readonly #courses = new Map<ProcessChunks, Course>();
  readonly #startTimes: number[];
  /** What processes that begin later are wished, and until when. */
  #standing: { wish: Course["wish"]; until: number } = { wish: "nothing", until: 0 };
  /** Those that wait for an answer. They all ask for the same. */
  readonly #requests: ControlRequest[] = [];
  #lookedAt = 0;

  constructor(private readonly recording: RecordingWriter, private readonly plan: WindowPlan) {
    const now = performance.now();
    this.#startTimes = (plan.startAfter ?? []).map((it) => now + 1000 * it).sort((a, b) => a - b);
    if (plan.keepLast !== undefined) {
      this.retention = new Retention(recording.budget, 1000 * plan.keepLast);
    }
  }

  add(process: ProcessChunks): void {
    const now = performance.now();
    const course: Course = {
      chunk: process.current,
      openedAt: now,
      closedAt: -Infinity,
      growth: 0,
      wish: "nothing",
      stirredAt: now,
    };
    this.#courses.set(process, course);
    this.retention?.add(process);
    process.onSnapshot = () => {
      course.growth = 0;
      this.#allow(process, course);
      if (course.wish !== "close") this.#wish(process, "nothing");
      this.retention?.dropOld(process);
    };
    this.#allow(process, course);
    if (now < this.#standing.until) this.#want(process, this.#standing.wish);
  }

  remove(process: ProcessChunks): void {
    this.#courses.delete(process);
    this.retention?.noteEnd(process);
  }

  /** After a batch of the process's has been written, which took this much disk. */
  noteBatch(process: ProcessChunks, bytes: number): void {
    const course = this.#courses.get(process)!;
    course.stirredAt = performance.now();
    if (process.current === course.chunk && course.chunk) course.growth += Math.max(bytes, 0);
  }

  /** Returns whether there may be more to do at once. */
  step(): boolean {
    const now = performance.now();
    if (now >= this.#startTimes[0]) {
      this.#startTimes.shift();
      this.#wantOfAll("open");
    }
    if (now - this.#lookedAt > REQUEST_INTERVAL_MS) {
      this.#lookedAt = now;
      this.#serveRequests();
    }
    for (const [process, course] of this.#courses) this.#steer(process, course, now);
    return this.retention?.tidy() ?? false;
  }

  #steer(process: ProcessChunks, course: Course, now: number): void {
    const { keepLast, duration = Infinity } = this.plan;
    const { current } = process;
    if (current !== course.chunk) {
      if (course.chunk) course.closedAt = now;
      const isRenewal = keepLast !== undefined && now - course.closedAt < IDLE_MS;
      if (current && !isRenewal) course.openedAt = now;
      course.chunk = current;
    }
    if (process.isTakingSnapshot) {
      if (now - course.closedAt < IDLE_MS) course.closedAt = now;
    } else if (!current) {
      // The wish stays in the ring, in case it was the recorder that ended the window.
      if (course.wish !== "open") course.wish = "nothing";
    } else if (course.wish === "close") {
      const patience = process.ring.state().isWaiting ? HUNG_MS : IDLE_MS;
      if (now - course.stirredAt > patience) process.endWindow();
    } else if (now - course.openedAt >= 1000 * duration) {
      this.#wish(process, "close");
    } else if (keepLast !== undefined && course.wish === "nothing") {
      const isFull = this.#allow(process, course) <= 0;
      if (isFull || now - current.startedAt >= 1000 * keepLast) this.#wish(process, "renew");
    }
  }

  /** Returns how much more the window may add. */
  #allow(process: ProcessChunks, { growth }: Course): number {
    if (this.plan.keepLast === undefined || this.plan.maxDisk === undefined) return Infinity;
    const left = this.plan.maxDisk * GROWTH_SHARE / this.#courses.size - growth;
    process.ring.allow(Math.max(left, 1));
    return left;
  }

  #wish(process: ProcessChunks, wish: Course["wish"]): void {
    process.track();
    Object.assign(this.#courses.get(process)!, { wish, stirredAt: performance.now() });
    process.ring.wish(wish);
  }

  #want(process: ProcessChunks, wish: Course["wish"]): void {
    // A window that has had all its launches stays open until the process makes another.
    const isOpen = process.current !== undefined && this.plan.launches === undefined ||
      process.isTakingSnapshot;
    const goesOn = wish === "open" && isOpen && this.#courses.get(process)!.wish !== "close";
    if (!goesOn) this.#wish(process, wish);
  }

  #wantOfAll(wish: "open" | "close"): void {
    const { duration = Infinity } = this.plan;
    const isTimed = wish === "open" && this.#courses.size > 0;
    this.#standing = { wish, until: isTimed ? performance.now() + 1000 * duration : Infinity };
    for (const process of this.#courses.keys()) this.#want(process, wish);
  }

  #serveRequests(): void {
    for (const fresh of takeRequests(this.recording.path)) {
      if (fresh.verb !== this.#requests[0]?.verb) {
        this.#answer({
          outcome: "replaced",
          text: `not done: a later \`${fresh.verb}\` replaced it`,
        });
      }
      this.#requests.push(fresh);
      this.#wantOfAll(fresh.verb === "start" ? "open" : "close");
    }
    if (this.#requests.length === 0) return;
    const isStart = this.#requests[0].verb === "start";
    const isDone = ([process, { wish }]: [ProcessChunks, Course]): boolean =>
      !process.isTakingSnapshot && (isStart ? wish !== "open" : !process.current);
    if (isStart && this.#courses.size === 0 || !this.#courses.entries().every(isDone)) return;
    const processes = counted(this.#courses.size, "process");
    const text = isStart ? `recording ${processes}` : `stopped recording ${processes}`;
    this.#answer({ outcome: "done", text });
  }

  #answer(answer: ControlAnswer): void {
    for (const it of this.#requests.splice(0)) answerRequest(this.recording.path, it, answer);
  }
}
