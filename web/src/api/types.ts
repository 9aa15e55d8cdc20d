import type { components } from "./schema";

type Schemas = components["schemas"];

export type Access = Schemas["Access"];
export type Activity = Schemas["Activity"];
export type Attention = Schemas["Attention"];
export type Card = Schemas["Card"];
export type Choice = Schemas["Choice"];
export type Event = Schemas["Event"];
export type Grant = Schemas["Grant"];
export type Hit = Schemas["Hit"];
export type Inbox = Schemas["Inbox"];
export type Invitation = Schemas["Invitation"];
export type NewPrompt = Schemas["NewPrompt"];
export type Page = Schemas["Page"];
export type Problem = Schemas["Problem"];
export type Receipt = Schemas["Receipt"];
export type Reply = Schemas["Reply"];
export type Report = Schemas["Report"];
export type Row = Schemas["Row"];
export type Spend = Schemas["Spend"];
export type Summary = Schemas["Summary"];
export type TerminalNews = Schemas["TerminalNews"];
export type TerminalOrder = Schemas["TerminalOrder"];
export type Todo = Schemas["Todo"];

export type EventOf<Type extends Event["type"]> = Extract<Event, { type: Type }>;
